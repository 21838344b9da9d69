// A bundler needs to see each name.
const libraries = {
  pg: require('pg'),
  mysql2: require('mysql2'),
  'mysql2/promise': require('mysql2/promise'),
  knex: require('knex'),
  sequelize: require('sequelize'),
  'generic-pool': require('generic-pool'),
  mongodb: require('mongodb'),
  'node:http': require('node:http'),
  undici: require('undici'),
};

require('./overtake.cjs')((name) => libraries[name]);
