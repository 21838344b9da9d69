import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { root, runNode, startApp } from '../support/process.ts';

/** Runs the fixture under the preload. `send` keeps a target exactly as it is spelt. */
export async function startEcho(policy, env) {
  const app = await startApp('test/config/fixtures/app.mjs', { policy, env });
  async function send(line, headers = {}) {
    const [path, method = 'GET'] = line.split(' ').toReversed();
    const [response] = await once(
      request({ host: '127.0.0.1', port: app.port, method, path, headers, agent: false }).end(),
      'response',
    );
    return { status: response.statusCode, responseHeaders: response.headers, ...(await json(response)) };
  }
  async function statuses(...requests) {
    const found = [];
    for (const each of requests) found.push((await send(...[each].flat())).status);
    return found;
  }
  return { ...app, send, statuses };
}

export async function runCli(args, options) {
  const cli = runNode([join(root, 'dist/cli.js'), ...args], options);
  return { code: await cli.exited, output: cli.output() };
}
