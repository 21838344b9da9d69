// What the drivers for SQL servers have in common.
exports.POSTGRES = { id: 'select pg_backend_pid() as value', kill: 'select pg_terminate_backend(pg_backend_pid())' };
exports.MYSQL = { id: 'select connection_id() as value', kill: 'kill connection_id()' };

/** `run(sql)` resolves with the rows. */
exports.queries = (dialect, run) => ({
  query: async () => (await run('select 1 as value'))[0].value,
  badQuery: () => run('select nothing'),
  killedQuery: () => run(dialect.kill),
});

exports.transactionBody = async (dialect, run, fails) => {
  const [[first], [second]] = [await run(dialect.id), await run(dialect.id)];
  if (fails) throw new Error('Rolled back.');
  return first.value === second.value;
};

/** For libraries that leave transactions to the app. */
exports.manualTransaction = async (dialect, run, fails, release) => {
  try {
    await run('begin');
    return await exports.transactionBody(dialect, run, fails);
  } finally {
    await run(fails ? 'rollback' : 'commit');
    release();
  }
};
