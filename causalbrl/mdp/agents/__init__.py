"""The agents. Each file but `base` says only how its agent differs."""
