// Three workers of service.cjs, each replaced when it ends. The workers have the agent even if this process has not.
const cluster = require('node:cluster');

cluster.setupPrimary({ exec: require.resolve('./service.cjs'), execArgv: ['--require', 'spillway/register'] });
cluster.on('message', () => console.log('the app heard a message'));
cluster.on('exit', () => cluster.fork());
for (let count = 0; count < 3; count++) cluster.fork();
