"""`save` and `load`: a versioned format that runs no code. docs/saving.md describes it."""
