import { once } from 'node:events';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { root } from '../support/process.ts';
import { eventually, scraped, send } from '../telemetry/support.ts';

export const here = (...path) => join(root, 'test/deployment', ...path);
export const LIMIT = { match: '/limited', allow: '5/h' };
export const FIVE_OF_TWELVE = [...Array(5).fill(200), ...Array(7).fill(429)];

/** Makes `folder` an app that has the built package installed, and nothing else. */
export function writeApp(folder, files) {
  for (const path of ['dist', 'package.json']) {
    cpSync(join(root, path), join(folder, 'node_modules/spillway', path), { recursive: true });
  }
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof text === 'string' ? text : JSON.stringify(text));
  }
  return folder;
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Asks each of `urls` in turn, on a new connection each time. */
export async function statusesOf(urls, path, count = 12) {
  const statuses = [];
  for (let at = 0; at < count; at++) statuses.push((await send(urls[at % urls.length] + path)).status);
  return statuses;
}

export const statusAt = async (admin) => JSON.parse((await send(`${admin}/status`)).body);

/** One limit holds across `urls`, and one admin port has the page and everyone's counts. */
export async function expectWholeProduct(urls, admin, workers) {
  await eventually(async () => expect((await statusAt(admin)).workers).toHaveLength(workers));
  expect(await statusesOf(urls, '/limited')).toEqual(FIVE_OF_TWELVE);
  await eventually(async () => {
    const { body } = await send(`${admin}/metrics`);
    expect(scraped(body, 'spillway_request_offered_total', '/limited')).toBe(12);
    expect(scraped(body, 'spillway_request_refused_total', '/limited')).toBe(7);
    expect(scraped(body, 'spillway_faults_total')).toBe(0);
  });
  expect((await send(admin)).body).toContain('<title>');
  expect((await send(`${admin}/page.js`)).body.length).toBeGreaterThan(10_000);
}
