// The hooks with the real engine behind them, in an app that lists no host.
import { expect, test } from 'vitest';
import { startHost } from '../../outbound/support.ts';
import { certificate } from '../../support/certificate.ts';
import { runNode } from '../../support/process.ts';

test('an unlisted host and a socket pool appear as resources, and get no added header', async () => {
  const [plain, pooled] = [await startHost(), await startHost()];
  const text = `
    import { once } from 'node:events';
    import http from 'node:http';
    import { start } from 'spillway';
    const server = http.createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    await (await fetch('${plain.url}')).text();
    await once(http.get('${plain.url}'), 'close');
    const agent = new http.Agent({ maxSockets: 2 });
    await Promise.all([1, 2, 3, 4, 5].map(() => once(http.get('${pooled.url}', { agent }), 'close')));
    const { resources, faults } = start().snapshot();
    console.log('seen', JSON.stringify({ resources, faults }));
    server.close();`;
  const app = runNode(['--require', 'spillway/register', '--input-type=module', '-e', text]);
  const { resources, faults } = JSON.parse((await app.printed(/^seen (.*)\n/m))[1]);

  const named = ({ host }) => resources.find(({ name }) => name === `//${host}`);
  expect(named(plain)).toMatchObject({ kind: 'host', inUse: 0, queued: 0 });
  expect(named(pooled)).toMatchObject({ kind: 'pool', size: 2, inUse: 0, queued: 0 });
  expect(Object.keys(faults)).toEqual([]);
  const sent = [...plain.requests, ...pooled.requests].map(({ headers }) => Object.keys(headers).join());
  expect(sent).toHaveLength(7);
  expect(sent.join()).not.toMatch(/spillway|envoy/);
  expect(await app.exited).toBe(0);
});

test('the breaker opens however a host is broken, and not when callers give up', async () => {
  const app = runNode(['test/attach/outgoing/apps/broken-hosts.mjs'], { env: { TLS: JSON.stringify(certificate()) } });
  expect(JSON.parse((await app.printed(/^opened (.*)\n/m))[1])).toEqual([
    'certificate, fetch',
    'certificate, node',
    'not HTTP, fetch',
    'not HTTP, node',
    'stream cancelled',
    'stream closed',
  ]);
});
