"""What each `causalbrl` command does. A module is loaded only when its command runs."""
