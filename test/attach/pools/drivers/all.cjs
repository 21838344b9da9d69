// A driver puts one library in the terms of the contract. It is plain JavaScript, so that child processes can use it.
//
//   name          For test titles. By default it is the module.
//   module        What the app imports.
//   packages      Those whose version the adapters check, and any that lie between them and the app.
//   oldest        Loads the oldest known version, given a `require` for the packages folder.
//   server        Which of the test's servers it needs.
//   resource      The name that the agent should give, from the server's port.
//   span          Matches a span that OpenTelemetry's instrumentation makes for a query.
//   lacks         The features that the library does not have. Their cases are left out.
//   open(library, { url, size, maxWaiting }) gives:
//     subject                  What an app would pass to `watchPool()` ('hiding').
//     query()                  Resolves with 1.
//     badQuery()               The server refuses it.
//     killedQuery()            The server closes its connection.
//     hold()                   Takes a connection, and resolves with `{ release(), discard() }` ('discarding').
//     end()
//     waiting()                The library's count of waiters ('counter').
//     limitWait(ms)            Sets the acquire timeout ('timeouts').
//     callbackQuery(callback)  ('callbacks')
//     transaction(fails)       Resolves with whether two queries had one connection ('transactions').
//     abortable()              Gives `{ result, abort() }` ('aborting').
//   `maxWaiting` needs 'queue limit', and 'failed connects' means that a query fails when nothing listens.
//   The library can be installed twice ('copies'), has its version checked ('versions'), and is hidden by a bundle ('hiding').
module.exports = [
  require('./pg.cjs'),
  require('./mysql2.cjs'),
  require('./mysql2-promise.cjs'),
  require('./knex.cjs'),
  require('./sequelize.cjs'),
  require('./generic-pool.cjs'),
  require('./mongodb.cjs'),
  require('./http-agent.cjs'),
  ...require('./undici.cjs'),
].map((driver) => ({ name: driver.module, ...driver }));
