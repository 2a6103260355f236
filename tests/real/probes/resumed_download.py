# /// script
# [tool.diffcut]
# package = "huggingface_hub"
# streams = ["stock:body+large"]
# ///
import io

from huggingface_hub import constants
from huggingface_hub.file_download import http_get


def replay(cut):
    constants.HF_HUB_DOWNLOAD_TIMEOUT = cut.timeout
    file = io.BytesIO()
    http_get(cut.url, file)
    cut.content(file.getvalue())
