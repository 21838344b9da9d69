import { Option, type Command } from 'commander';
import { PolicyHistory, VERSIONS_KEPT, WITHDRAWN, type Published } from '../config/history.ts';
import { assertNotEmpty } from '../config/load.ts';
import { DEFAULT_FOLLOW } from '../policy/defaults.ts';
import type { RedisSettings } from '../policy/policy.ts';
import { parseFollowName } from '../policy/sections/follow.ts';
import { parseRedisUrl } from '../policy/sections/redis.ts';
import { parseCount } from '../policy/units.ts';
import { describeRedis } from '../redis/client.ts';
import { RedisConnection } from '../redis/connection.ts';
import { formatTable } from './format.ts';
import { optionParser } from './options.ts';
import { openPolicyFile, printWarnings, warningsOf, type PolicyFile } from './policy-file.ts';
import { printJson, printLine } from './print.ts';
import { audienceNotes, contentNotes } from './push-notes.ts';

interface Flags {
  readonly redis?: string;
  readonly prefix?: string;
  readonly name?: string;
  readonly list?: boolean;
  readonly show?: number;
  readonly restore?: number;
  readonly withdraw?: boolean;
  readonly json?: boolean;
}

interface Publication extends Pick<Published, 'text' | 'version' | 'restoredFrom'> {
  readonly what: string;
  readonly notes: readonly string[];
}

const OTHER_ACTIONS = ['list', 'show', 'restore', 'withdraw'] as const;

export function registerPushCommand(program: Command): void {
  const number = optionParser((text) => parseCount(text));
  program
    .command('push')
    .summary('publish a policy to every instance, through Redis')
    .description('Validates a policy and publishes it in the Redis that it names. Instances apply it within 2 s.')
    .argument('[file]', 'the policy (default: the one that the agent would load)')
    .option('--redis <url>', "in place of the URL in the policy's redis")
    .option('--prefix <prefix>', "in place of the policy's redis.prefix")
    .option('--name <name>', "in place of the policy's follow", optionParser(parseFollowName))
    .addOption(action('--list', `list the last ${VERSIONS_KEPT} versions`))
    .addOption(action('--show <number>', 'print an earlier version').argParser(number))
    .addOption(action('--restore <number>', 'publish an earlier version again').argParser(number))
    .addOption(action('--withdraw', 'send every instance back to its own policy file'))
    .option('--json', 'print the result as JSON')
    .action(push);
}

function action(flag: string, description: string): Option {
  const option = new Option(flag, `instead, ${description}`);
  return option.conflicts(OTHER_ACTIONS.filter((name) => name !== option.name()));
}

async function push(file: string | undefined, flags: Flags): Promise<void> {
  const aboutHistory = OTHER_ACTIONS.some((name) => name in flags);
  // A rollback must be possible with no good file at hand.
  const opened = aboutHistory && flags.redis && file === undefined ? undefined : openPolicyFile(file);
  if (opened && !aboutHistory) assertNotEmpty(opened.document, opened.file);
  const settings = redisOf(opened, flags);
  const given = flags.name ?? opened?.policy.follow;
  const name = given ?? DEFAULT_FOLLOW;
  if (name === false) throw new Error('The policy has "follow: false", so no instance would take it.');
  const where = `"${name}" in Redis at ${describeRedis(settings)}`;

  const connection = new RedisConnection(settings);
  // The connection never holds the process open by itself.
  const hold = setInterval(() => {}, 1000);
  try {
    const client = await connection.ready().catch((error: Error) => {
      throw new Error(`Cannot reach Redis at ${describeRedis(settings)}: ${error.message}`);
    });
    const history = new PolicyHistory(client, settings, name);
    if (flags.list) printVersions(await history.list(), where, flags);
    else if (flags.show !== undefined) printText(await earlier(history, flags.show, where), flags);
    else {
      const { what, notes, ...entry } = await toPublish(history, opened, where, flags);
      const published = await history.publish({ ...entry, pushedAt: new Date().toISOString() });
      printPublished(
        published,
        `${what} as version ${published.number} (${entry.version}) of ${where}`,
        [...audienceNotes(given), ...notes],
        flags,
      );
    }
  } finally {
    clearInterval(hold);
    connection.close();
  }
}

function redisOf(opened: PolicyFile | undefined, flags: Flags): RedisSettings {
  const written = opened?.policy.redis;
  const { redis: url, prefix = written?.prefix } = flags;
  // Credentials in the policy are for the policy's server, so they are not sent to another.
  if (url !== undefined) return { url: parseRedisUrl(url), prefix, cluster: written?.cluster };
  if (written === undefined) throw new Error('The policy names no Redis. Add "redis" to it, or give --redis.');
  return { ...written, prefix };
}

async function earlier(history: PolicyHistory, number: number, where: string): Promise<Published> {
  const found = await history.read(number);
  if (found === undefined) throw new Error(`There is no version ${number} of ${where}. --list shows those kept.`);
  return found;
}

async function toPublish(
  history: PolicyHistory,
  opened: PolicyFile | undefined,
  where: string,
  flags: Flags,
): Promise<Publication> {
  if (flags.restore !== undefined) {
    const { text, version, number } = await earlier(history, flags.restore, where);
    return { text, version, restoredFrom: number, what: `version ${number} again`, notes: [] };
  }
  if (flags.withdraw || !opened) return { text: WITHDRAWN, version: 'withdrawn', what: 'a withdrawal', notes: [] };
  if (!flags.json) printWarnings(opened.file, warningsOf(opened));
  return { text: opened.text, version: opened.version, what: opened.file, notes: contentNotes(opened) };
}

function printPublished(published: Published, what: string, notes: readonly string[], { json }: Flags): void {
  if (json) return printJson({ ...summaryOf(published), notes });
  printLine(`Published ${what}.`);
  for (const note of notes) printLine(`note: ${note}`);
}

function printVersions(versions: readonly Published[], where: string, { json }: Flags): void {
  if (json) return printJson({ versions: versions.map(summaryOf) });
  const rows = versions.map(({ number, version, pushedAt, restoredFrom }, index) => ({
    Number: String(number),
    Version: version,
    Pushed: pushedAt,
    Note: [index === 0 && 'current', restoredFrom && `restores ${restoredFrom}`].filter(Boolean).join(', '),
  }));
  printLine(rows.length > 0 ? formatTable(rows) : `Nothing has been pushed as ${where}.`);
}

function printText(published: Published, { json }: Flags): void {
  if (json) printJson(published);
  else process.stdout.write(published.text);
}

function summaryOf({ number, version, pushedAt, restoredFrom }: Published): Omit<Published, 'text'> {
  return { number, version, pushedAt, restoredFrom };
}
