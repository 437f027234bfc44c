"""Everything that draws a picture. Only this package imports matplotlib."""
