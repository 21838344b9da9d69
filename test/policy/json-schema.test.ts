// To regenerate policies/schema.json: npx vitest run test/policy/json-schema.test.ts -u
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { format, resolveConfig } from 'prettier';
import { expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import * as z from 'zod/mini';
import { loadIpaddr } from '../../src/config/libraries.ts';
import { loadPolicy } from '../../src/config/load.ts';
import { Fields } from '../../src/policy/fields.ts';
import { policySchema } from '../../src/policy/schema.ts';
import { root } from '../support/process.ts';

const folder = join(root, 'policies');
const presets = readdirSync(folder).filter((name) => name.endsWith('.yaml'));

const fields = new Fields(z);
const schema = z.toJSONSchema(policySchema(fields, loadIpaddr), {
  io: 'input',
  target: 'draft-7',
  metadata: fields.notes,
  override({ jsonSchema }) {
    // A list of single values may be one of them, such as a variable that holds the whole list.
    if (jsonSchema.type === 'array' && jsonSchema.items.type !== 'object') jsonSchema.type = ['array', 'string'];
  },
});
const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(schema);

test('the JSON Schema in policies/ is current', async () => {
  const file = join(folder, 'schema.json');
  const text = await format(JSON.stringify(schema), { ...(await resolveConfig(file)), filepath: file });
  await expect(text).toMatchFileSnapshot(file);
});

test.each(presets)('the preset %s loads, and an editor accepts it', (name) => {
  vi.stubEnv('REDIS_URL', 'redis://127.0.0.1:1');
  expect(loadPolicy(join(folder, name)).version).toMatch(/^[\da-f]{8}$/);
  fitsSchema(parse(readFileSync(join(folder, name), 'utf8')));
  expect(fitsSchema.errors).toBeNull();
});

test.each([
  [{ rotes: [] }],
  [{ mode: 'enforced' }],
  [{ routes: [{ priority: 'low' }] }],
  [{ routes: [{ match: '/a', priority: 'urgent' }] }],
  [{ limits: [{ match: '/a' }] }],
])('an editor marks %j', (policy) => {
  expect(fitsSchema(policy)).toBe(false);
});

test('an editor accepts variables for values of any type', () => {
  const routes = [{ match: '/a', maxConcurrency: '${MOST}', longLived: '${LONG}' }];
  expect(fitsSchema({ mode: '${MODE:-shadow}', trustedProxies: '${PROXIES}', routes })).toBe(true);
});
