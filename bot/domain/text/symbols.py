"""Names that a symbol tells apart: C, C++, C#, F#, A+, .NET. The patterns read text in lower case."""

# After a word. A digit may follow in C++17 and C#10, but Mina#2 and a+1 have no such ending.
ENDING = r"(?<=[a-z])(?:\+\+(?![a-z+])|\+(?![a-z\d+])|#(?![a-z\d#])|(?<![^\W_]{2})#(?=\d))"
DOT_NET = r"(?=\.net(?![a-z\d]))(?:(?<![a-z\d.])|(?<=\b(?:asp|ado))|(?<=\b(?:vb|ml)))\.net"  # but not example.net
