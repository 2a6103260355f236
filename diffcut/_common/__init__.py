"""What every other folder may use, and what needs none of them.

`errors` has the failures that diffcut explains, and `limits` the sizes past which it refuses.
`values` compares JSON values, `words` has phrases for messages, and `redact` takes logins out of
addresses.
"""
