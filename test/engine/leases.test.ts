import { expect, test } from 'vitest';
import { rankOf } from '../../src/base/priority.ts';
import { virtualEngine } from './support.ts';

const NORMAL = rankOf('normal');

test('a closed queue is unlisted once its last slot is back, and frees its name', () => {
  const { clock, engine } = virtualEngine();
  function listed() {
    clock.advance(100);
    engine.resources.tick(clock.now(), [], false);
    return engine.snapshot().resources.map(({ name }) => name);
  }
  const [idle, busy] = ['idle', 'busy'].map((name) => engine.resources.openQueue(name, 'pool', 1));
  idle.acquire(undefined, NORMAL).release('success');
  const lease = busy.acquire(undefined, NORMAL);
  expect(listed().sort()).toEqual(['busy', 'idle']);
  idle.close();
  busy.close();
  expect(listed()).toEqual(['busy']);
  lease.release('success');
  expect(listed()).toEqual([]);
  engine.resources.openQueue('busy', 'pool', 1).acquire(undefined, NORMAL);
  expect(listed()).toEqual(['busy']);
});
