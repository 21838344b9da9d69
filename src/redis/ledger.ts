import type { Reporter } from '../base/reporter.ts';
import { backgroundClock } from '../platform/clock.ts';
import { Courier } from '../platform/courier.ts';
import { digest } from '../platform/digest.ts';
import type { RedisSettings } from '../policy/policy.ts';
import type { Claim, Ledger, LedgerLimit, LedgerHealth, Standing } from '../rate/ledger.ts';
import { blockParts, lifetimeMs } from '../rate/parts.ts';
import { describeRedis, keyPrefixOf, type RedisClient } from './client.ts';
import { RedisConnection } from './connection.ts';
import { type Replay, replay, restored } from './journal.ts';
import { replacement } from './long-log.ts';
import { Losses } from './losses.ts';
import { SCRIPTS, type Scripts } from './scripts.ts';

const DEFAULT_TIMEOUT_MS = 250;
/** The first connection may take this long, TLS and discovery included, before decisions stop waiting for it. */
const FIRST_CONNECTION_MS = 1000;
/** Small enough that Redis works on one batch while this process reads the last. */
const BATCH_KEYS = 32;
const CENSUS_EVERY_MS = 2000;
const CENSUS_MEMORY_MS = 30_000;

interface Book {
  readonly keyPrefix: string;
  instances: number | undefined;
  countedAt: number;
}

/** A claim as it goes to Redis. */
interface Sealed {
  readonly claim: Claim;
  readonly key: string;
  readonly entry: string;
}

type Client = RedisClient & Scripts;

/** Orders claims in Redis, on Redis's clock. */
export class RedisLedger implements Ledger {
  fallbacks = 0;
  readonly digest = digest;
  readonly #settings: RedisSettings;
  readonly #reporter: Reporter;
  readonly #connection: RedisConnection;
  readonly #courier: Courier;
  readonly #losses: Losses;
  readonly #books = new WeakMap<LedgerLimit, Book>();
  readonly #instance = digest(`${process.pid} ${Math.random()}`);
  /** The first attempt to connect is still under way. */
  #starting = true;
  #failing = false;
  /** A script may touch only one key. A sharded Redis behind one address shows that by refusing a batch. */
  #sharded: boolean;
  #commands = 0;
  #errors = 0;

  constructor(settings: RedisSettings, reporter: Reporter) {
    const timeoutMs = settings.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#settings = settings;
    this.#reporter = reporter;
    this.#losses = new Losses(describeRedis(settings), reporter);
    this.#sharded = settings.cluster ?? false;
    this.#courier = new Courier(
      {
        // So that a Cluster's node that is down fails only its own keys.
        batchSize: settings.cluster ? 1 : BATCH_KEYS,
        deadlineMs: () => Math.max(timeoutMs, this.#starting ? FIRST_CONNECTION_MS : 0),
        send: (claims) => this.#send(claims),
        failed: (error) => this.#failed(error),
      },
      reporter,
    );
    this.#connection = new RedisConnection(settings, {
      onReady: (client) => {
        for (const [name, script] of Object.entries(SCRIPTS)) client.defineCommand(name, script);
        this.#starting = false;
        this.#losses.noteConnected();
        if (this.#failing) this.#probe(client as Client);
      },
      onDown: (error) => this.#failed(error),
    });
  }

  get reachable(): boolean {
    const { client, down } = this.#connection;
    return !this.#courier.stalled && (client !== undefined || !(down || this.#failing));
  }

  claim(claim: Claim): void {
    this.#courier.add(claim);
  }

  async reset(limit: LedgerLimit, key: string): Promise<void> {
    if (!this.reachable) return;
    this.#commands++;
    const keptMs = lifetimeMs(limit.algorithm, []) + 1;
    await this.#courier.bounded(this.#client().then((client) => client.resetKey(this.#keyOf(limit, key), keptMs)));
  }

  instances(limit: LedgerLimit): number | undefined {
    return this.#settings.instances ?? this.#book(limit).instances;
  }

  health(): LedgerHealth {
    const connected = !this.#starting && !this.#failing;
    return { connected, commands: this.#commands, errors: this.#errors, fallbacks: this.fallbacks };
  }

  close(): void {
    this.#starting = false;
    // Claims that the closing cuts off are no news.
    this.#failing = true;
    this.#connection.close();
  }

  async #client(): Promise<Client> {
    const client = await this.#connection.ready();
    if (this.#courier.stalled) throw new Error('it connected too late');
    return client as Client;
  }

  async #send(claims: readonly Claim[]): Promise<(Standing | undefined)[]> {
    const client = (this.#connection.client as Client | undefined) ?? (await this.#client());
    const now = backgroundClock.now();
    const sealed = claims.map((claim): Sealed => {
      const parts = claim.seal();
      const entry = `"${lifetimeMs(claim.limit.algorithm, parts) + 1}","${parts.length > 0 ? ',' : ''}${parts.join()}"`;
      this.#countInstances(client, this.#book(claim.limit), now);
      return { claim, key: this.#keyOf(claim.limit, claim.key), entry };
    });
    if (!this.#sharded) {
      try {
        return await this.#post(client, sealed);
      } catch (error) {
        if (!(error as Error).message.includes('CROSSSLOT')) throw error;
        this.#sharded = true;
      }
    }
    return (await Promise.all(sealed.map((each) => this.#post(client, [each])))).flat();
  }

  async #post(client: Client, sealed: readonly Sealed[]): Promise<Standing[]> {
    this.#commands++;
    const keys = sealed.map(({ key }) => key);
    const entries = `[${sealed.map(({ entry }) => entry).join()}]`;
    const longLogs = sealed.some(({ claim }) => claim.known && claim.limit.algorithm.abridge) ? 1 : 0;
    const lines = (await client.claim(keys.length, keys, entries, longLogs)).split('\n');
    if (!this.#courier.stalled) this.#recovered();
    const stamp = Number(lines[0]);
    const standings: Replay[] = [];
    for (const { claim, key } of sealed) {
      const { limit, known } = claim;
      const journal = lines[standings.length + 1]!;
      let standing = replay(limit, journal, stamp);
      const repaired = known && restored(limit, known, standing, stamp);
      if (repaired && (await this.#losses.couldHaveLost(client, claim.knownAt))) standing = repaired;
      standings.push(standing);
      if (standing.checkpoint === undefined) continue;
      const keptMs = lifetimeMs(limit.algorithm, blockParts(standing.state, 0, standing.now)) + 1;
      this.#aside(client.checkpoint(key, keptMs, replacement(journal, standing.checkpoint, stamp)));
    }
    return standings;
  }

  /** A replica, or a user who may not run the scripts, connects as well as any other. Only a claim shows more. */
  #probe(client: Client): void {
    const claim = client.claim(1, [`${keyPrefixOf(this.#settings)}probe`], '["1",""]', 0);
    this.#aside(claim.then(() => this.#recovered()));
  }

  #countInstances(client: Client, book: Book, now: number): void {
    if (now < book.countedAt + CENSUS_EVERY_MS || this.#settings.instances !== undefined) return;
    book.countedAt = now;
    const census = client.census(`${book.keyPrefix}instances`, this.#instance, CENSUS_MEMORY_MS);
    this.#aside(census.then((count) => (book.instances = count)));
  }

  /** For commands that no decision waits for. Another is sent in time if one fails. */
  #aside(command: Promise<unknown>): void {
    this.#commands++;
    command.catch(() => this.#errors++);
  }

  #keyOf(limit: LedgerLimit, key: string): string {
    return this.#book(limit).keyPrefix + digest(key);
  }

  #book(limit: LedgerLimit): Book {
    let book = this.#books.get(limit);
    if (book === undefined) {
      // Escaped, since braces in a name would pin all its keys to one Cluster slot.
      const keyPrefix = `${keyPrefixOf(this.#settings)}limit:${encodeURIComponent(limit.name)}:`;
      this.#books.set(limit, (book = { keyPrefix, instances: undefined, countedAt: -Infinity }));
    }
    return book;
  }

  #failed(error: Error): void {
    this.#errors++;
    this.#starting = false;
    if (this.#failing) return;
    this.#failing = true;
    const cause = error.message || (error as NodeJS.ErrnoException).code;
    const message = `Redis at ${describeRedis(this.#settings)} is out of reach (${cause}). Shared limits decide without it until it is back.`;
    this.#reporter.log('warn', 'redis-down', message);
  }

  #recovered(): void {
    if (!this.#failing || this.#connection.client === undefined) return;
    this.#failing = false;
    this.#reporter.log('info', 'redis-up', `Redis at ${describeRedis(this.#settings)} is back.`);
  }
}
