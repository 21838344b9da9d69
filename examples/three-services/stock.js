// The last service. Its pool of 5 connections and queries of 50 ms give it a capacity of 100 requests a second.
import { subscribe } from 'node:diagnostics_channel';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const waiting = [];
let freeConnections = 5;

async function query() {
  if (freeConnections > 0) freeConnections--;
  else await new Promise((resolve) => waiting.push(resolve));
  await sleep(50);
  if (waiting.length > 0) waiting.shift()();
  else freeConnections++;
}

const server = createServer(async (request, response) => {
  await query();
  response.end('in stock');
});
server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port}`));

// For run.js: every request that reaches this process, served or not.
let arrivals = 0;
subscribe('http.server.request.start', () => arrivals++);
process.on('message', () => process.send(arrivals));
