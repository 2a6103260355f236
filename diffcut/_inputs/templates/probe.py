# /// script
# dependencies = []
#
# [tool.diffcut]
# package = "PACKAGE"
# events = [{ text = "Hello, " }, { text = "wörld" }, "[DONE]"]
# ///
from diffcut import Cut


def replay(cut: Cut) -> str:  # It may be async.
    # Replace the `raise` with the SDK's call, made the way its users make it:
    #
    #     client = Client(base_url=cut.url, api_key="unused", timeout=cut.timeout)
    #     text = ""
    #     for event in client.stream("Hi"):
    #         cut.deliver(event.type)  # Each item that the consumer is handed.
    #         text += event.text
    #         cut.content(text)  # All that it has been shown so far.
    #         if cut.aborted:
    #             break
    #     return "finished"  # How the SDK says that the run ended.
    #
    # Let the SDK's exceptions through: diffcut records them.
    raise NotImplementedError("This probe does not call the SDK yet. Edit its replay().")
