// GraphQL Yoga: an operation's class follows from the fields that it asks for.
import { getOperationAST } from 'graphql';
import { createGraphQLError, createSchema, createYoga } from 'graphql-yoga';
import { admit, ShedError } from 'spillway';
import { listen } from './listen.js';
import { work } from './work.js';

const schema = createSchema({
  typeDefs: `
    type Query { products: String, salesReport: String }
    type Mutation { checkout: String }`,
  resolvers: { Query: { products: work, salesReport: work }, Mutation: { checkout: work } },
});

/** An operation's name is the client's choice, so it says nothing. */
function priorityOf({ document, operationName }) {
  const { operation, selectionSet } = getOperationAST(document, operationName);
  if (operation === 'mutation') return 'critical';
  return selectionSet.selections.some(({ name }) => name?.value === 'salesReport') ? 'low' : 'normal';
}

const admission = {
  async onExecute({ args, setResultAndStopExecution }) {
    try {
      await admit({ priority: priorityOf(args) });
    } catch (error) {
      if (!(error instanceof ShedError)) throw error;
      // Yoga would answer a thrown error with a 500, and log it.
      const { message, code, status, headers } = error;
      setResultAndStopExecution({
        errors: [createGraphQLError(message, { extensions: { code, http: { status, headers } } })],
      });
    }
  },
};

listen(createYoga({ schema, plugins: [admission] }));
