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
    #     text, finish_reason = "", None
    #     for event in client.stream("Hi"):
    #         cut.deliver(event.type)  # Each item that the consumer is handed.
    #         text += event.text
    #         cut.content(text)  # All that it has been shown so far.
    #         finish_reason = event.finish_reason or finish_reason
    #         if cut.aborted:
    #             break
    #     return finish_reason
    #
    # Return the SDK's own sign that the answer is complete, such as a finish reason or a status.
    # A constant would make every cut look silent, and the text would make every cut look reported.
    # Let the SDK's exceptions through: diffcut records them.
    raise NotImplementedError("This probe does not call the SDK yet. Edit its replay().")
