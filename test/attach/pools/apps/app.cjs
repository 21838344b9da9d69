require('./overtake.cjs')(require);
