"""Recording what a server sends, for `diffcut record`.

`proxy` listens on loopback, passes each request to the one `upstream`, and keeps an `exchange` of
what went each way. `client` is its HTTP connection to the program that is being recorded. As each
exchange ends, `archive` makes an entry of a HAR file of it, without its credentials.
"""
