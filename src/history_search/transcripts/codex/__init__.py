"""The Codex CLI's rollouts."""
