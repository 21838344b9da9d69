import type { Resource } from '@opentelemetry/resources';
import { library } from '../../platform/library.ts';

/**
 * Names this process, honouring OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES.
 * The SDK's process detector is left out, since it would publish the command line and any secret on it.
 */
export function describeProcess(): Resource {
  const resources = library<typeof import('@opentelemetry/resources')>('@opentelemetry/resources');
  const { hostname } = process.getBuiltinModule('node:os');
  return resources
    .defaultResource()
    .merge(resources.resourceFromAttributes({ 'host.name': hostname(), 'process.pid': process.pid }))
    .merge(resources.detectResources({ detectors: [resources.serviceInstanceIdDetector, resources.envDetector] }));
}
