"""Makes docs/reference from the headers, through Doxygen."""
