"""A machine to install on: this one, as root, in namespaces where no change to the system lasts."""

import os
import subprocess

from .common import BUILD

SUDO = [] if os.geteuid() == 0 else ["sudo", "-n"]
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

BOOT = r"""
# The namespace has copies of other tests' mounts, which would keep their daemons alive.
findmnt -lno TARGET -t fuse.hourfs,fuse.sshfs | xargs -r umount -nlicq || true
read -r pid_outside _ </proc/self/stat
mount -nt proc proc /proc
mount -nt tmpfs -o mode=755 tmpfs /run
mount -nt tmpfs -o mode=755 tmpfs /mnt
for folder in /usr /etc /opt /var/lib /var/log /var/cache; do
    layer=/run/layers$folder
    mkdir -p $layer/upper $layer/work
    mount -nt overlay -o lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work overlay $folder
done
# As udev makes it, which a container lacks.
mknod -m 666 /run/fuse c 10 229
mount -n --bind /run/fuse /dev/fuse
rm -rf /etc/hourfs /opt/duckdb
: >/etc/fstab
: >/etc/fuse.conf
mkdir -p /run/home/root /run/home/alice /run/home/bob /mnt/lake
sed -i 's,:/root:,:/run/home/root:,' /etc/passwd
printf '%s:x:%s:100::/run/home/%s:/bin/sh\n' alice 60001 alice bob 60002 bob >>/etc/passwd
echo $pid_outside
read -r _ || true
"""


class Machine:
    """It has the users alice and bob. Every process in it ends with it."""

    def __init__(self):
        command = [*SUDO, "unshare", "--mount", "--pid", "--fork", "env", "-i", PATH]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._init = subprocess.Popen([*command, "sh", "-ec", BOOT], **pipes)
        self._pid = int(self._init.stdout.readline())

    def command(self, words, user="root", variables=(PATH,)):
        """With no variables but these, as at boot."""
        enter = [*SUDO, "nsenter", f"--target={self._pid}", "--mount", "--pid"]
        become = ["setpriv", f"--reuid={user}", "--regid=100", "--clear-groups"]
        return [*enter, *become, "env", "-i", "AWS_EC2_METADATA_DISABLED=true", *variables, *words]

    def run(self, script, user="root", input=""):
        command = self.command(["sh", "-ec", script], user)
        return subprocess.run(command, input=input, capture_output=True, text=True, timeout=120)

    def __call__(self, script, **more):
        """Requires success, and gives the output."""
        result = self.run(script, **more)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def fails(self, script, **more):
        """Requires failure, and gives the complaint."""
        result = self.run(script, **more)
        assert result.returncode != 0, result.stdout
        return result.stderr

    def write(self, path, text):
        self(f'mkdir -p "$(dirname {path})"; cat >{path}', input=text)

    def give_keys(self, server, user="root"):
        keys = "".join(f"{name.lower()}={value}\n" for name, value in server.credentials.items())
        self.write(f"~{user}/.aws/credentials", f"[default]\n{keys}")
        self(f"chown -R {user} ~{user}")

    def mounts(self):
        """The options of each mount of hourfs, with its mount point."""
        lines = [line.split() for line in self("cat /proc/mounts").splitlines()]
        return [(line[1], set(line[3].split(","))) for line in lines if line[2] == "fuse.hourfs"]

    def install(self, staged):
        """Only into /usr, which is the machine's own; /sbin is a link into it."""
        self(f"cp -r {staged}/usr/. /usr; cp -r {staged}/sbin/. /usr/sbin")

    def stop(self):
        self._init.communicate(timeout=60)


def stage(folder, build=BUILD):
    """Runs meson install into a folder."""
    command = ["meson", "install", "-C", build, "--no-rebuild", "--quiet", "--destdir", folder]
    subprocess.run(command, check=True)
    return folder
