"""Users' tables and labels, turned into coded counts. The only door for data."""
