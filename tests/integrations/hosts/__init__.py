"""Each host behind one interface, so that a scenario is written once."""
