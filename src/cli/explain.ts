import { isIP } from 'node:net';
import { type Command, InvalidArgumentError } from 'commander';
import { PRIORITY_HEADER } from '../base/priority.ts';
import type { RequestFacts } from '../base/request.ts';
import { METHODS } from '../policy/sections/match.ts';
import { targetHost } from '../policy/spelling.ts';
import { parseChoice } from '../policy/wording.ts';
import { explain, type Explanation } from './explanation.ts';
import { describeLimit } from './limit-explanation.ts';
import { headerOption, optionParser } from './options.ts';
import { openPolicyFile } from './policy-file.ts';
import { printJson, printLine } from './print.ts';

interface Flags {
  readonly header?: [string, string][];
  readonly from: string;
  readonly caller?: string;
  readonly quota?: Record<string, string>;
  readonly json?: boolean;
}

const PROXY_HEADERS = ['x-forwarded-for', 'x-request-start'];
const CALLER_HEADERS = [PRIORITY_HEADER, 'x-envoy-expected-rq-timeout-ms', 'grpc-timeout'];
const PRIORITY_SOURCES = {
  probe: 'a health probe',
  deferred: 'until the app calls admit()',
  rule: 'from the rule',
  header: `from the ${PRIORITY_HEADER} header`,
  default: 'the default',
};

export function registerExplainCommand(program: Command): void {
  program
    .command('explain')
    .description('show the class, caller and limits that a policy gives a request')
    .argument('<file>', 'the policy')
    .argument('<request...>', "a method and a path or URL, such as 'POST /checkout'")
    .addOption(headerOption())
    .option('--from <address>', 'the address that the connection comes from', optionParser(parsePeer), '127.0.0.1')
    .option('--caller <name>', 'the caller that classify() would name')
    .option('--quota <limit=rate>', 'a quota that classify() would give; may be repeated', parseQuota)
    .option('--json', 'print the result as JSON')
    .action((file: string, words: string[], flags: Flags, command: Command) => {
      let request: RequestFacts;
      try {
        request = requestOf(words.join(' '), flags);
      } catch (error) {
        return command.error(`error: ${(error as Error).message}`);
      }
      const explanation = explain(openPolicyFile(file), request, {
        caller: flags.caller && `@${flags.caller}`,
        quotas: flags.quota,
      });
      if (flags.json) return printJson(explanation);
      for (const [label, text] of rowsOf(explanation, request)) printLine(`${label.padEnd(10)} ${text}`);
    });
}

function parsePeer(text: string): string {
  if (isIP(text) === 0) throw new RangeError('It is not an IP address.');
  return text;
}

function parseQuota(text: string, earlier: Flags['quota']): Flags['quota'] {
  const equals = text.lastIndexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Write it like api=5000/h.');
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

function requestOf(line: string, { header = [], from }: Flags): RequestFacts {
  const [, method = 'GET', target] =
    /^\s*(?:([a-z-]+)\s+)?((?:\/|https?:\/\/)\S*)(?:\s+HTTP\/[\d.]+)?\s*$/i.exec(line) ?? [];
  if (target === undefined) throw new RangeError("Write the request like 'POST /checkout' or 'GET https://host/path'.");
  const headers: Record<string, string> = Object.create(null);
  for (const [name, value] of header) {
    const earlier = headers[name.toLowerCase()];
    headers[name.toLowerCase()] = earlier === undefined ? value : `${earlier}, ${value}`;
  }
  const host = targetHost(target);
  if (host !== undefined) headers.host ??= host;
  // Clients escape what is not ASCII.
  const url = target.replace(/[^!-~]+/g, encodeURIComponent);
  return { method: parseChoice(method, METHODS.split(' ')), url, headers, socket: { remoteAddress: from } };
}

function* rowsOf(explanation: Explanation, request: RequestFacts): Generator<[string, string]> {
  const { rule, limits, deadlineMs, mode } = explanation;
  yield ['Route', explanation.route];
  yield ['Class', `${explanation.priority} (${PRIORITY_SOURCES[explanation.priorityFrom]})`];
  yield ['Rule', rule ? `${rule.name} (line ${rule.line})` : 'none'];
  if (rule) {
    const { whenBusy, maxConcurrency } = rule;
    if (!rule.exactSpelling) yield ['', 'The request is not spelt as the rule is, so it gets only its restrictions.'];
    yield ['When busy', typeof whenBusy === 'string' ? whenBusy : `redirect to ${whenBusy.redirect}`];
    if (maxConcurrency !== undefined) yield ['At once', `at most ${maxConcurrency}`];
    if (rule.longLived) yield ['Slot', 'none is held: it is long-lived'];
  }
  yield ['Address', explanation.address];
  yield ['Caller', explanation.caller];
  if (deadlineMs !== undefined) yield ['Deadline', `in ${deadlineMs} ms`];
  if (limits.length === 0) yield ['Limits', 'none'];
  for (const limit of limits) yield ['Limit', describeLimit(limit)];
  const sent = (names: readonly string[]): string => names.filter((name) => name in request.headers).join(', ');
  const fromProxy = sent([...PROXY_HEADERS, ...(explanation.addressHeader ? [explanation.addressHeader] : [])]);
  if (!explanation.trustedPeer && fromProxy) {
    yield ['Ignored', `${fromProxy}: ${request.socket.remoteAddress} is not in trustedProxies (see --from)`];
  }
  if (!explanation.trustedCaller && sent(CALLER_HEADERS)) {
    yield ['Ignored', `${sent(CALLER_HEADERS)}: ${explanation.address} is not in trustedCallers (see --from)`];
  }
  if (explanation.refusals.length > 0)
    yield ['Refusals', `the policy sets the answer for ${explanation.refusals.join(' and ')}`];
  if (mode !== 'enforce') yield ['Mode', `${mode}: nothing is refused`];
}
