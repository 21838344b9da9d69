// An ordinary Express and PostgreSQL service. It knows nothing of Spillway.
import express from 'express';
import { query, transaction } from './database.js';

const CART = `select product, quantity, cents from example_shop.cart_items
  join example_shop.products on id = product where customer = $1`;

const app = express();
app.use(express.json());

app.post('/checkout', async ({ body: { customer } }, response) => {
  const [order] = await transaction(async (step) => {
    const items = await step(10, CART, [customer]);
    const cents = items.reduce((sum, item) => sum + item.quantity * item.cents, 0);
    return step(15, 'insert into example_shop.orders (customer, cents) values ($1, $2) returning *', [customer, cents]);
  });
  response.status(201).json(order);
});
app.post('/payments', async ({ body }, response) => {
  response.json(await query(8, 'update example_shop.orders set paid = true where id = $1 returning *', [body.order]));
});

app.get('/products', async (request, response) => {
  response.json(await query(12, 'select * from example_shop.products order by id limit 20'));
});
app.get('/products/:id', async ({ params }, response) => {
  response.json(await query(4, 'select * from example_shop.products where id = $1', [params.id]));
});
app.get('/products/:id/reviews', async ({ params }, response) => {
  response.json(await query(10, 'select stars from example_shop.reviews where product = $1', [params.id]));
});
app.get('/search', async ({ query: { q } }, response) => {
  response.json(await query(20, 'select * from example_shop.products where strpos(name, $1) > 0 limit 20', [q]));
});
app.get('/cart', async ({ query: { customer } }, response) => {
  response.json(await query(5, CART, [customer]));
});
app.post('/cart', async ({ body: { customer, product } }, response) => {
  const add = `insert into example_shop.cart_items values ($1, $2)
    on conflict (customer, product) do update set quantity = cart_items.quantity + 1 returning *`;
  response.json(await query(6, add, [customer, product]));
});
app.get('/orders/:id', async ({ params }, response) => {
  const [order] = await query(5, 'select * from example_shop.orders where id = $1', [params.id]);
  if (!order) return response.sendStatus(404);
  const [others] = await query(5, 'select count(*) from example_shop.orders where customer = $1', [order.customer]);
  response.json({ ...order, ordersOfCustomer: others.count });
});

app.get('/recommendations', async (request, response) => {
  response.json(
    await query(40, 'select product from example_shop.reviews group by 1 order by avg(stars) desc limit 5'),
  );
});
app.get('/reports/sales', async (request, response) => {
  response.json(await query(400, 'select paid, count(*), sum(cents) as cents from example_shop.orders group by paid'));
});
app.get('/reports/stock', async (request, response) => {
  response.json(await query(150, 'select sum(stock * cents) as cents from example_shop.products'));
});

app.get('/shipping', ({ query: { grams } }, response) => response.json({ cents: 300 + Math.ceil(grams / 500) * 50 }));
app.get('/currencies', (request, response) => response.json(['EUR', 'GBP', 'USD']));

const server = app.listen(process.env.PORT ?? 3000, '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`port ${server.address().port}`);
});
