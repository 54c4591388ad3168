"""What a chat is: messages, their identity and text, and which of them are hidden. Pure."""
