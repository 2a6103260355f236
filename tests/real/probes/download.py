# /// script
# dependencies = ["requests"]
# [tool.diffcut]
# package = "urllib3"
# streams = ["stock:body"]
# ///
import requests


def replay(cut):
    r = requests.get(cut.url, stream=True, timeout=cut.timeout)
    data = b""
    for chunk in r.iter_content(64):
        cut.deliver(chunk)
        data += chunk
        cut.content(data)
    return r.status_code
