"""The core, which holds no SDK and no SQL. docs/design.md says which of its folders may import which."""
