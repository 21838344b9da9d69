import 'reflect-metadata';
import { Body, Controller, Get, Module, Post, Query, Redirect, Req, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { announce, digest, fail, work } from '../work.mjs';

@Controller()
class AppController {
  @Get('json')
  json(@Query('q') query, @Res({ passthrough: true }) response) {
    response.cookie('a', '1').cookie('b', '2');
    return { query };
  }

  @Get('redirect')
  @Redirect('/json')
  redirect() {}

  @Post('parse')
  parse(@Body() body) {
    return body;
  }

  @Post('upload')
  upload(@Req() request) {
    return digest(request);
  }

  @Post('echo')
  echo(@Req() request, @Res() response) {
    request.pipe(response);
  }

  @Get('throw')
  throw() {
    fail();
  }

  @Get('work/:priority')
  work() {
    return work();
  }
}

@Module({ controllers: [AppController] })
class AppModule {}

const app = await NestFactory.create(AppModule, { logger: ['error'] });
await app.listen(0, '127.0.0.1');
announce(app.getHttpServer(), () => app.close());
