// A service's published policies, in one Redis hash: `head` names the newest, and each is stored under its number.
import type { RedisSettings } from '../policy/policy.ts';
import { keyPrefixOf, type RedisClient } from '../redis/client.ts';

export interface Published {
  /** Counts from 1. */
  readonly number: number;
  readonly version: string;
  readonly pushedAt: string;
  readonly restoredFrom?: number | undefined;
  /** As it was written. Each instance fills in its own variables. */
  readonly text: string;
}

/** The text of a version that sends instances back to their own files. No policy that can be pushed is empty. */
export const WITHDRAWN = '';

const FORMAT = 1;
export const VERSIONS_KEPT = 50;

// The head also holds a version, because numbers start again when Redis loses its data.
const PUBLISH = `
local number = redis.call('hincrby', KEYS[1], 'count', 1)
redis.call('hset', KEYS[1], number, ARGV[1], 'head', number .. ':' .. ARGV[2])
redis.call('hdel', KEYS[1], number - ARGV[3])
return number`;

export class PolicyHistory {
  readonly #client: RedisClient;
  readonly #key: string;

  constructor(client: RedisClient, settings: RedisSettings, name: string) {
    this.#client = client;
    this.#key = `${keyPrefixOf(settings)}policy:${name}`;
  }

  /** Text that changes with each push, and starts with the newest number. */
  head(): Promise<string | null> {
    return this.#client.hget(this.#key, 'head');
  }

  async read(number: number): Promise<Published | undefined> {
    const stored = await this.#client.hget(this.#key, String(number));
    return stored === null ? undefined : decode(number, stored);
  }

  /** Newest first. */
  async list(): Promise<Published[]> {
    return Object.entries(await this.#client.hgetall(this.#key))
      .filter(([field]) => /^\d+$/.test(field))
      .map(([field, stored]) => decode(Number(field), stored))
      .sort((a, b) => b.number - a.number);
  }

  async publish(entry: Omit<Published, 'number'>): Promise<Published> {
    const stored = JSON.stringify({ format: FORMAT, ...entry });
    const number = await this.#client.eval(PUBLISH, 1, this.#key, stored, entry.version, VERSIONS_KEPT);
    return { number: Number(number), ...entry };
  }
}

function decode(number: number, stored: string): Published {
  let entry: Partial<Published & { format: unknown }> | null;
  try {
    entry = JSON.parse(stored);
  } catch {
    entry = null;
  }
  if (entry?.format !== FORMAT || typeof entry.text !== 'string') {
    throw new RangeError(`Version ${number} is not stored in format ${FORMAT}. A newer Spillway may have pushed it.`);
  }
  const { version, pushedAt, restoredFrom, text } = entry;
  return { number, version: String(version), pushedAt: String(pushedAt), restoredFrom, text };
}
