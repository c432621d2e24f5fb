from accounts.models import Membership, User
from memory.models import Flag, Job
from openclaw_site.admin import flags, jobs, spaces, users
from openclaw_site.admin.site import OpenClawAdminSite

site = OpenClawAdminSite()
site.register(User, users.UserAdmin)
site.register(Membership, spaces.MembershipAdmin)
site.register(Job, jobs.JobAdmin)
site.register(Flag, flags.FlagAdmin)
