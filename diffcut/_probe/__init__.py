"""A probe is the user's file that calls the SDK. Here it is read, and never run.

`loading` makes a `Probe` from the file's `header`, its scripted `replies`, and its streams or its
`conversation`, and the local files that it `imports`. `scaffold` writes a new probe from a template
or from another probe, such as a `fitting` built-in one, by `editing` its header.
"""
