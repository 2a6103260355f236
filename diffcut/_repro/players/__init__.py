"""The code that ends every script, in each language. The two files are twins."""
