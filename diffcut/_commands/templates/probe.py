# /// script
# dependencies = []
#
# [tool.diffcut]
# package = "PACKAGE"
# events = [{ text = "Hello, " }, { text = "wörld" }, "[DONE]"]
# # error_event = { error = "Overloaded" }  # Write this as the real server would send it.
# failure = []  # What replay() returns when the SDK says that the run failed, such as "error".
# ///
from diffcut import Cut


def replay(cut: Cut) -> object:  # It may be async.
    # Replace the `raise` with the SDK's call, made the way its users make it:
    #
    #     client = Client(base_url=cut.url, api_key="unused", timeout=cut.timeout)
    #     stream = client.stream("Hi")
    #     for event in stream:
    #         cut.deliver(event)  # Each item, whole, as the SDK hands it over.
    #     final = stream.final_message()
    #     cut.result(final)  # What the SDK assembles at the end.
    #     return final.finish_reason
    #
    # If the SDK assembles nothing, pass the text so far to cut.content inside the loop.
    # For an async client, add `async def replay_async(cut)`, and in the header the line
    # calls.async.description = "The async client".
    #
    # Return the SDK's own sign that the answer is complete, such as a finish reason or a status.
    # A constant would make every cut look silent, and the text would make every cut look reported.
    # Let the SDK's exceptions through: diffcut records them.
    raise NotImplementedError("This probe does not call the SDK yet. Edit its replay().")
