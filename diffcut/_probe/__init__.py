"""A probe is the user's file that calls the SDK. Here it is read, and never run.

`loading` makes a `Probe` from the file's `header`, its scripted `replies`, and its streams or its
`conversation`, and the local files that it `imports`, all within the `bounds` of its repository.
A new probe starts from another, such as the `builtin_choice`, by `editing` its header.
"""
