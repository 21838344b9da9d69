-- Everything is in a schema of its own, so that no other table of the database is touched.
create schema if not exists example_shop;

create table if not exists example_shop.products as
  select id, (array['lamp', 'chair', 'table', 'rug'])[1 + id % 4] || ' ' || id as name, 500 + 7 * id as cents, 1000 as stock
  from generate_series(1, 200) id;

create table if not exists example_shop.reviews as
  select 1 + id % 200 as product, 1 + id % 5 as stars from generate_series(1, 600) id;

create table if not exists example_shop.cart_items (
  customer int,
  product int,
  quantity int not null default 1,
  primary key (customer, product)
);

create table if not exists example_shop.orders (
  id serial primary key,
  customer int not null,
  cents int not null,
  paid boolean not null default false
);

insert into example_shop.cart_items values (7, 3, 1), (7, 42, 2) on conflict do nothing;
insert into example_shop.orders (customer, cents) select 7, 2109 where not exists (select from example_shop.orders);
