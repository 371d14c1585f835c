// @ts-check
// Runs one json-server for each build in the argument, and prints their addresses in order.
import { once } from "node:events";
import { createRequire } from "node:module";

const jsonServer = createRequire(import.meta.url)("json-server");
/** @type {{ data: object, settings: object, routes: object }[]} */
const builds = JSON.parse(process.argv[2]);

for (const { data, settings, routes } of builds) {
  const router = jsonServer.router(structuredClone(data), settings);
  /** @type {import("node:http").RequestListener} */
  const reset = (_, response) => {
    router.db.setState(structuredClone(data));
    response.end();
  };
  const app = jsonServer.create().post("/reset", reset);
  app.use(jsonServer.defaults({ logger: false, ...settings }), jsonServer.rewriter(routes), router);
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  console.error(`http://127.0.0.1:${server.address().port}`);
}
