"""The core, which holds no SDK and no SQL. docs/design.md gives the order in which its folders may import each other."""
