// Redis does no rate arithmetic. These scripts only keep journals (see journal.ts) and count instances.
import { END_CHARACTERS, READ } from './long-log.ts';

const STAMP = `
local time = redis.call('TIME')
local stamp = time[1] * 1000 + math.floor(time[2] / 1000)`;

/** Defines `lasting(key, ms)`: a time to live that does not cut short the key's block. */
const LASTING = `
local function lasting(key, ms)
  return string.format('%.0f', math.max(tonumber(ms), redis.call('PTTL', key)))
end`;

/**
 * Appends one claim to each key, and returns the stamp and then each journal as it was before, a line each.
 * ARGV[1] is one JSON array of a time to live and a claim for each key: one argument is far cheaper to send than many.
 * ARGV[2] is 1 if some are known to be long logs. Otherwise one command reads them all.
 */
const CLAIM = `${STAMP}${LASTING}${READ}
stamp = string.format('%.0f', stamp)
local claims = cjson.decode(ARGV[1])
local lines = { stamp }
local journals = ARGV[2] == '0' and redis.call('MGET', unpack(KEYS))
local written = {}
for i, key in ipairs(KEYS) do
  local journal = journals and not written[key] and (journals[i] or '') or redis.call('GETRANGE', key, 0, ${END_CHARACTERS - 1})
  local ttl, claim = claims[2 * i - 1], stamp .. claims[2 * i] .. ';'
  if #journal < 500 then
    redis.call('SET', key, journal .. claim, 'PX', string.find(journal, ',-', 1, true) and lasting(key, ttl) or ttl)
  else
    journal = read(key, journal, redis.call('APPEND', key, claim) - #claim, claim)
    redis.call('PEXPIRE', key, lasting(key, ttl))
  end
  lines[i + 1], written[key] = journal, true
end
return table.concat(lines, '\\n')`;

/**
 * Puts a checkpoint in place of the text that it sums up, unless someone else already has, and has the key live for
 * ARGV[1] at least. Then come the text before its gap, the gap's length and the text after it, and the checkpoint in
 * one piece, or in two if the gap stays.
 */
const CHECKPOINT = `${LASTING}
local journal = redis.call('GET', KEYS[1])
local front, back = ARGV[2], ARGV[4]
local resume = #front + ARGV[3] + 1
if not journal or string.sub(journal, 1, #front) ~= front or string.sub(journal, resume, resume + #back - 1) ~= back then
  return
end
local gap = ARGV[6] and string.sub(journal, #front + 1, resume - 1) or ''
redis.call('SET', KEYS[1], ARGV[5] .. gap .. (ARGV[6] or '') .. string.sub(journal, resume + #back), 'PX', lasting(KEYS[1], ARGV[1]))`;

/** Leaves an empty journal that began in 1970. Deleting the key would look like losing it. */
const RESET = `${STAMP}${LASTING}
redis.call('SET', KEYS[1], string.format('reset,%.0f,%.0f,0|', stamp, stamp), 'PX', lasting(KEYS[1], ARGV[1]))`;

/** Notes that instance ARGV[1] is alive, and counts those seen in the last ARGV[2] milliseconds. */
const CENSUS = `${STAMP}
redis.call('ZADD', KEYS[1], stamp, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', stamp - ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('ZCARD', KEYS[1])`;

export const SCRIPTS = {
  claim: { lua: CLAIM },
  checkpoint: { lua: CHECKPOINT, numberOfKeys: 1 },
  resetKey: { lua: RESET, numberOfKeys: 1 },
  census: { lua: CENSUS, numberOfKeys: 1 },
};

/** The methods that ioredis adds to a client for `SCRIPTS`. */
export interface Scripts {
  claim(keyCount: number, keys: readonly string[], claims: string, longLogs: 0 | 1): Promise<string>;
  checkpoint(key: string, lifetimeMs: number, replacement: readonly string[]): Promise<null>;
  resetKey(key: string, lifetimeMs: number): Promise<null>;
  census(key: string, instance: string, memoryMs: number): Promise<number>;
}
