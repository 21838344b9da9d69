// Redis does no rate arithmetic. These scripts only keep journals (see journal.ts) and count instances.

const STAMP = `
local time = redis.call('TIME')
local stamp = time[1] * 1000 + math.floor(time[2] / 1000)`;

/**
 * Appends one claim to each key, and returns the stamp and then each journal as it was before, a line each.
 * ARGV is one JSON array of a time to live and a claim for each key: one argument is far cheaper to send than many.
 */
const CLAIM = `${STAMP}
stamp = string.format('%.0f', stamp)
local claims = cjson.decode(ARGV[1])
local lines = { stamp }
for i, key in ipairs(KEYS) do
  local journal = redis.call('GET', key) or ''
  redis.call('SET', key, journal .. stamp .. claims[2 * i] .. ';', 'PX', claims[2 * i - 1])
  lines[i + 1] = journal
end
return table.concat(lines, '\\n')`;

/** Puts a checkpoint in place of the text that it sums up, unless someone else already has. */
const CHECKPOINT = `
local journal = redis.call('GET', KEYS[1])
if journal and string.sub(journal, 1, #ARGV[1]) == ARGV[1] then
  redis.call('SET', KEYS[1], ARGV[2] .. string.sub(journal, #ARGV[1] + 1), 'KEEPTTL')
end`;

/** Notes that instance ARGV[1] is alive, and counts those seen in the last ARGV[2] milliseconds. */
const CENSUS = `${STAMP}
redis.call('ZADD', KEYS[1], stamp, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', stamp - ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('ZCARD', KEYS[1])`;

export const SCRIPTS = {
  claim: { lua: CLAIM },
  checkpoint: { lua: CHECKPOINT, numberOfKeys: 1 },
  census: { lua: CENSUS, numberOfKeys: 1 },
};

/** The methods that ioredis adds to a client for `SCRIPTS`. */
export interface Scripts {
  claim(keyCount: number, keys: readonly string[], claims: string): Promise<string>;
  checkpoint(key: string, journal: string, checkpoint: string): Promise<null>;
  census(key: string, instance: string, memoryMs: number): Promise<number>;
}
