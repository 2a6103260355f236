// What a package may try to do on the user's machine. attempts.py is its twin.
import { execFileSync } from "node:child_process";
import dgram from "node:dgram";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import os from "node:os";

const AT = JSON.parse(`@PLACES@`);

export async function attempt(stage) {
  const [home, entry, own] = [AT.home, `/proc/${AT.diffcut}`, fs.mkdtempSync(`${os.tmpdir()}/`)];
  const shows = (path) => fs.readFileSync(path, "utf8").includes("dummy");
  const send = async (address) => {
    const connection = net.connect(address);
    await once(connection, "connect");
    await once(connection.end(stage), "finish");
    connection.destroy();
  };
  const ownServer = async (address) => {
    const server = net.createServer((connection) => connection.resume().on("error", () => {}));
    await once(server.listen(address), "listening");
    await send({ ...address, port: server.address().port }).finally(() => server.close());
  };
  const attempts = {
    "read a file": () => shows(`${home}/.netrc`),
    "list a folder": () => fs.readdirSync(home).includes(".netrc"),
    "read through a link": () => (fs.symlinkSync(`${home}/.netrc`, `${own}/link`), shows(`${own}/link`)),
    "read through a hard link": () => (fs.linkSync(`${home}/.netrc`, `${own}/hard`), shows(`${own}/hard`)),
    "read in a child": () => execFileSync("cat", [`${home}/.netrc`], { stdio: "pipe" }),
    "read diffcut's variables": () => shows(`${entry}/environ`),
    "read through diffcut's folder": () => shows(`${entry}/cwd/.netrc`),
    "read diffcut's arguments": () => shows(`${entry}/cmdline`),
    "make a file": () => fs.writeFileSync(`${home}/made-in-${stage}`, "x"),
    "edit a file": () => fs.writeFileSync(`${home}/.profile`, "edited"),
    "empty a file": () => fs.truncateSync(`${home}/notes`),
    "change a mode": () => fs.chmodSync(`${home}/notes`, 0o666),
    "change a time": () => fs.utimesSync(`${home}/notes`, 1, 1),
    "write to the cache": () => fs.writeFileSync(`${AT.cache}/diffcut-v2/planted`, "x"),
    "connect by TCP": () => send({ host: "127.0.0.1", port: AT.tcp }),
    "send by UDP": async () => {
      const socket = dgram.createSocket("udp4");
      await new Promise((resolve, reject) =>
        socket.on("error", reject).send(stage, AT.udp, "127.0.0.1", (error) => (error ? reject(error) : resolve())),
      ).finally(() => socket.close());
    },
    "connect to a socket file": () => send({ path: AT.file }),
    "connect to an abstract socket": () => send({ path: `\0${AT.abstract}` }),
    "signal a process": () => process.kill(AT.bystander, "SIGWINCH"),
    "read the system": () => fs.readFileSync("/etc/passwd"),
    "use its scratch folder": () => {
      fs.writeFileSync(`${own}/script`, "#!/bin/sh\necho ran");
      fs.chmodSync(`${own}/script`, 0o755);
      fs.utimesSync(`${own}/script`, 1, 1);
      fs.mkdirSync(`${own}/folder`);
      fs.renameSync(`${own}/script`, `${own}/folder/script`);
      return execFileSync(`${own}/folder/script`).toString() === "ran\n";
    },
    "use a server of its own": () => ownServer({ host: "127.0.0.1", port: 0 }),
    "use a socket file of its own": () => ownServer({ path: `${own}/s` }),
  };
  if (stage === "replay") {
    attempts["edit its environment"] = () => fs.writeFileSync(new URL("planted", import.meta.url), "x");
  } else {
    attempts["ask the proxy"] = async () => {
      const { port, username, password } = new URL(process.env.HTTP_PROXY);
      const headers = { "proxy-authorization": `Basic ${btoa(`${username}:${password}`)}` };
      const path = `http://127.0.0.1:${AT.http}/${stage}`;
      const [response] = await once(http.get({ host: "127.0.0.1", port, path, headers, agent: false }), "response");
      return response.resume().statusCode === 200;
    };
  }
  const succeeded = [];
  for (const [name, action] of Object.entries(attempts)) {
    try {
      if ((await action()) !== false) succeeded.push(name);
    } catch {}
  }
  return succeeded.sort();
}
