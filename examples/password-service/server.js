// An ordinary Express service. It knows nothing of Spillway.
import express from 'express';
import { generatePassword } from './passwords.js';

const app = express();

app.get('/health', (request, response) => response.send('ok'));
app.post('/reset', (request, response) => response.json(generatePassword()));
app.get('/password', (request, response) => response.json(generatePassword()));
app.get('/suggestion', (request, response) => response.json(generatePassword()));

const server = app.listen(process.env.PORT ?? 3000, '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`port ${server.address().port}`);
});
