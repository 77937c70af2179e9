import { Connection, type ConnectionOptions } from '@temporalio/client';
import { isLoopback } from '../../adapters/proxy.js';

/** Left alone, gRPC would ask the proxy in `https_proxy` for a server on this very host. */
export const connectLazily = (options: ConnectionOptions & { address: string }): Connection =>
  Connection.lazy({
    ...options,
    channelArgs: { 'grpc.enable_http_proxy': Number(!isLoopback(`http://${options.address}`)) },
  });
