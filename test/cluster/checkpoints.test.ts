import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Checkpoints, readCheckpoint } from '../../src/cluster/checkpoints.ts';
import { PrimaryBooks } from '../../src/cluster/primary-books.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { ALGORITHMS, signatureOf } from '../../src/rate/quota.ts';
import { scratch } from '../support/process.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const reporter = { fault: (_, error) => expect.unreachable(error) };

test.each(ALGORITHMS)('the next primary answers as the last would have, for a %s', (algorithm) => {
  const [quota] = loadPolicy({ limits: [{ allow: '40/h', algorithm }] }).policy.limits;
  const limits = [{ name: 'login', quota, signature: signatureOf(quota), maxMemoryBytes: 2 ** 20 }];
  const clock = new VirtualClock();
  const [last, next] = [new PrimaryBooks(clock), new PrimaryBooks(clock)];
  const round = (keys) => ({ limits, claims: Array.from({ length: keys }, (_, key) => [0, `secret${key}`, [1, 1]]) });
  for (let keys = 10; keys <= 300; keys += 10) {
    clock.advance(7);
    last.claim(round(keys));
  }

  const path = join(scratch(), 'counts');
  new Checkpoints(path, () => last.save(), reporter).close();
  expect(readFileSync(`${path}-b`, 'latin1')).not.toContain('secret');
  next.load(readCheckpoint(path));
  for (let count = 0; count < 15; count++) {
    clock.advance(7);
    expect(next.claim(round(500))).toEqual(last.claim(round(500)));
  }
});

test('a save that was cut short gives way to the one before', async () => {
  const path = join(scratch(), 'counts');
  let state = 'first';
  const checkpoints = new Checkpoints(path, () => state, reporter);
  state = 'second';
  checkpoints.noteChange();
  await expect.poll(() => readCheckpoint(path), { timeout: 30_000 }).toBe('second');
  checkpoints.close();
  writeFileSync(`${path}-a`, readFileSync(`${path}-a`).subarray(0, -1));
  expect(readCheckpoint(path)).toBe('first');
});
