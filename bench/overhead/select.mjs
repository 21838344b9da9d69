// Answers each request with `select 1`, through a pg pool of 10 on DATABASE_URL.
import { createServer } from 'node:http';
import pg from 'pg';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 10 });
const server = createServer(async (request, response) => response.end(String((await pool.query('select 1')).rowCount)));
server.listen({ port: 0, host: '127.0.0.1' }, () => console.log(`port ${server.address().port}`));
