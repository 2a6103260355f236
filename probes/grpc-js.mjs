// /// script
// [tool.diffcut]
// package = "@grpc/grpc-js"
// description = "A call that streams five JSON messages"
// transport = "grpc"
// streams = ["streams/run.jsonl"]
// ///
import grpc from "@grpc/grpc-js";

const serialize = (message) => Buffer.from(JSON.stringify(message));
const deserialize = (bytes) => JSON.parse(bytes);

export async function replay(cut) {
  const client = new grpc.Client(new URL(cut.url).host, grpc.credentials.createInsecure());
  const metadata = new grpc.Metadata();
  metadata.set("x-caller", "probe");
  const options = { deadline: Date.now() + cut.timeout * 1000 };
  const call = client.makeServerStreamRequest("/demo.Agent/Run", serialize, deserialize, { prompt: "Hello" }, metadata, options);
  const shown = [];
  try {
    for await (const message of call) {
      cut.deliver(message);
      shown.push(message);
      cut.content(shown);
    }
  } finally {
    call.on("error", () => {}).cancel(); // To leave the loop does not end the call.
    client.close();
  }
}
