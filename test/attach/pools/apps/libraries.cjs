for (const driver of require('../drivers/all.cjs')) require(driver.module);
