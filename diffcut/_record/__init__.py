"""Recording what a server sends, for `diffcut record`.

`proxy` listens on loopback, passes each request to the one `upstream`, and keeps an `exchange` of
what went each way. `client` is its HTTP connection to the program that is being recorded. Once
the proxy has stopped, `archive` turns the exchanges into a HAR file. `credentials` decides what
that file and the terminal may show, and finds the credentials that a body repeats.
"""
