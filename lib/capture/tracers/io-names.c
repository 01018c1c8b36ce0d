#include "lib/capture/tracers/io-names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <sys/un.h>

#include "lib/os/maps.h"

enum
{
  PROTOCOL_MULTIPATH_TCP = 262,
  IPV4_IN_IPV6_AT = 12,
};

/* The components come from the last to the first, and each ends with a slash. */
static void
write_path (GString *text, const char *components, size_t size)
{
  g_string_set_size (text, MAX (size, 1));
  text->str[0] = '/';
  for (size_t start = 0, i = 0; i < size; i++)
    if (components[i] == '/' || i == size - 1)
      {
        char *slash = text->str + size - i - 1;

        *slash = '/';
        memcpy (slash + 1, components + start, i - start);
        start = i + 1;
      }
}

static const char *
name_protocol (const IoSocket *socket)
{
  if (socket->type == SOCK_STREAM &&
      (socket->protocol == IPPROTO_TCP || socket->protocol == PROTOCOL_MULTIPATH_TCP))
    return "tcp";
  return socket->type == SOCK_DGRAM && socket->protocol == IPPROTO_UDP ? "udp" : NULL;
}

/* An abstract name starts with a NUL and may hold more. They are shown as "@", as in /proc/net/unix. */
static void
write_unix_address (GString *text, const char *path, size_t size)
{
  g_string_append (text, "unix:");
  for (size_t i = 0; i < size && (path[i] != '\0' || path[0] == '\0'); i++)
    g_string_append_c (text, path[i] != '\0' ? path[i] : '@');
}

static void
write_socket (GString *text, const void *bytes, size_t size)
{
  IoSocket socket = { 0 };
  union
  {
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
    uint8_t bytes[IO_MAX_ADDRESS_BYTES];
  } address;
  char host[INET6_ADDRSTRLEN];

  size = MIN (size, sizeof socket);
  memcpy (&socket, bytes, size);
  memcpy (address.bytes, socket.address, sizeof socket.address);

  const size_t path_at = offsetof (IoSocket, address) + offsetof (struct sockaddr_un, sun_path);
  const sa_family_t family = address.v4.sin_family;
  const char *protocol = name_protocol (&socket);
  const bool is_v6 = family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED (&address.v6.sin6_addr);

  if (family == AF_UNIX && size > path_at)
    write_unix_address (text, address.local.sun_path, MIN (size - path_at, sizeof address.local.sun_path));
  else if (protocol == NULL || (family != AF_INET && family != AF_INET6))
    g_string_append_printf (text, "socket:[%" PRIu64 "]", socket.inode);
  else if (is_v6)
    g_string_append_printf (text, "%s:[%s]:%u", protocol,
                            inet_ntop (AF_INET6, &address.v6.sin6_addr, host, sizeof host),
                            ntohs (address.v6.sin6_port));
  else
    {
      const void *v4 = family == AF_INET ? (const void *) &address.v4.sin_addr
                                         : &address.v6.sin6_addr.s6_addr[IPV4_IN_IPV6_AT];

      g_string_append_printf (text, "%s:%s:%u", protocol, inet_ntop (AF_INET, v4, host, sizeof host),
                              ntohs (address.v4.sin_port));
    }
}

const char *
io_name_read (IoName name, Cursor *bytes, GString *text)
{
  const char *start = (const char *) cursor_bytes (bytes, name.size);
  Cursor inode = cursor_init (start, name.size, G_BYTE_ORDER);

  if (bytes->failed)
    return NULL;
  g_string_truncate (text, 0);
  if (name.type == IO_NAME_PATH || name.type == IO_NAME_DELETED)
    write_path (text, start, name.size);
  else if (name.type == IO_NAME_GIVEN)
    g_string_append_len (text, start, name.size);
  else if (name.type == IO_NAME_ANONYMOUS && name.size > 0)
    g_string_append_len (g_string_append (text, "anon_inode:"), start, name.size - 1);
  else if (name.type == IO_NAME_PIPE)
    g_string_append_printf (text, "pipe:[%" PRIu64 "]", cursor_u64 (&inode));
  else if (name.type == IO_NAME_SOCKET)
    write_socket (text, start, name.size);
  else
    return NULL;
  return name.type == IO_NAME_DELETED ? g_string_append (text, DELETED_SUFFIX)->str : text->str;
}
