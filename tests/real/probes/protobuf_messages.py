# /// script
# dependencies = ["protobuf"]
# [tool.diffcut]
# package = "grpcio"
# transport = "grpc"
# events = [{ "$binary" = "CgFhCgFi" }, { "$binary" = "CgFj" }]
# ///
import grpc
from google.protobuf.field_mask_pb2 import FieldMask


def replay(cut):
    got = []
    channel = grpc.insecure_channel(cut.url.removeprefix("http://"))
    run = channel.unary_stream("/demo.Masks/List", response_deserializer=FieldMask.FromString)
    for message in run(b"", timeout=cut.timeout):
        got.append(message)
        cut.deliver(message)
        cut.content(got)
