"""All that the model reads or sends."""
