import { get } from 'node:http';
import { startApp } from '../support/process.ts';

export const startServer = (options) => startApp('test/rate/apps/server.mjs', options);

/** One request on a connection of its own, unless `app` has an agent, so that a cluster spreads them. */
export function ask(app, path = '/', headers = {}) {
  return new Promise((resolve, reject) => {
    get(app.url + path, { agent: app.agent ?? false, headers }, async (response) => {
      const body = (await response.setEncoding('utf8').toArray()).join('');
      resolve({ status: response.statusCode, headers: response.headers, body, at: performance.now() });
    }).on('error', reject);
  });
}

/** Sends `times` requests at once, in turn to each of `apps`. */
export function askMany(apps, times, path, headers) {
  const targets = [apps].flat();
  return Promise.all(Array.from({ length: times }, (_, at) => ask(targets[at % targets.length], path, headers)));
}

export const served = (answers) => answers.filter(({ status }) => status === 200).length;
