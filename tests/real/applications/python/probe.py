# /// script
# [tool.diffcut]
# package = "openai"
# streams = ["stock:openai-chat"]
# imports = ["app"]
# ///
from app.chat import ask


def replay(cut):
    return ask("Hello", cut.content, base_url=cut.url, api_key="dummy", timeout=cut.timeout)
